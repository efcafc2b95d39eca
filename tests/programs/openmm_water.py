"""Fifty steps of molecular dynamics on a box of water."""

import openmm
from openmm import app, unit

force_field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(force_field, boxSize=openmm.Vec3(2, 2, 2) * unit.nanometer)
system = force_field.createSystem(
    box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9 * unit.nanometer, constraints=app.HBonds
)
integrator = openmm.VerletIntegrator(0.001)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
context.setPositions(box.positions)
integrator.step(50)
energy = context.getState(getEnergy=True).getPotentialEnergy()
# The order of its sums varies from run to run.
print(f"{energy.value_in_unit(unit.kilojoule_per_mole):.1e}")
