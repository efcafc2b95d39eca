"""Writes the layer's tables from Vulkan's registry: generate.py VK_XML [FOLDER]

The tables compile against any headers from Vulkan 1.3 on, and still cover all that the registry has. So they give
numbers and not names, and a type that came after 1.3's core is replaced by one that is passed in the same way.
"""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

OLDEST_HEADERS = (1, 3)
# What the hooks read and those headers lack, each under the macro of the first headers that have it.
NEWER_NAMES = {
    "VK_EXT_extended_dynamic_state3": ["VK_DYNAMIC_STATE_COLOR_BLEND_ENABLE_EXT"],
    "VK_EXT_graphics_pipeline_library": [
        "VkGraphicsPipelineLibraryCreateInfoEXT",
        "VK_GRAPHICS_PIPELINE_LIBRARY_VERTEX_INPUT_INTERFACE_BIT_EXT",
        "VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT",
        "VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT",
        "VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT",
    ],
    "VK_EXT_shader_module_identifier": ["VkPipelineShaderStageModuleIdentifierCreateInfoEXT"],
    "VK_EXT_shader_object": ["VkShaderCreateInfoEXT", "VK_OBJECT_TYPE_SHADER_EXT", "VK_SHADER_CODE_TYPE_SPIRV_EXT"],
    "VK_VERSION_1_4": ["VkBufferUsageFlags2CreateInfo", "VkPipelineCreateFlags2CreateInfo"],
}
# The layer copies the chains of these.
COPIED_CHAINS = {"VkDeviceCreateInfo", "VkSubmitInfo"}
DISPATCHABLE = {"VkInstance", "VkPhysicalDevice", "VkDevice", "VkQueue", "VkCommandBuffer"}
LOADERS_OWN = {"vkGetInstanceProcAddr", "vkGetDeviceProcAddr", "vkEnumerateDeviceLayerProperties"}
# The registry calls these actions, but they only keep the books.
BOOKKEEPING = "Query|Timestamp|Marker|Checkpoint|ControlVideo"
POINTER_BYTES = 8
HEADER_BYTES = 16  # sType and pNext
C_TYPES = {"void": 0, "char": 1, "int": 4, "float": 4, "double": 8, "size_t": 8} | {
    f"{sign}int{8 * size}_t": size for sign in ("", "u") for size in (1, 2, 4, 8)
}


def for_vulkan(elements: Iterable[Element], attribute: str = "api") -> list[Element]:
    return [element for element in elements if "vulkan" in element.get(attribute, "vulkan").split(",")]


def name_of(element: Element) -> str:
    return element.get("name") or element.findtext("name") or element.findtext("proto/name") or ""


@dataclass(frozen=True)
class Variable:
    """A parameter or a member."""

    name: str
    type: str
    is_const: bool
    stars: str
    lengths: tuple[str, ...]

    @staticmethod
    def parse(element: Element) -> "Variable":
        parts = [element.text or ""]
        for child in element:
            parts += ["" if child.tag == "comment" else child.text or "", child.tail or ""]
        text = "".join(parts)
        stars = re.search(r"\*.*\*|\*", text)
        return Variable(
            name_of(element),
            element.findtext("type", ""),
            text.startswith("const"),
            stars[0].replace("* const*", "*const *") if stars else "",
            tuple(re.findall(r"\[(\w+)\]", text)),
        )


class Registry:
    def __init__(self, path: Path) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.types = {name_of(row): row for row in for_vulkan(self.root.findall("types/type"))}
        self.commands = {name_of(row): row for row in for_vulkan(self.root.findall("commands/command"))}
        features = for_vulkan(self.root.findall("feature"))
        extensions = for_vulkan(self.root.findall("extensions/extension"), "supported")
        # A platform's extension needs the platform's headers, and a provisional one may yet change its parameters.
        portable = features + [row for row in extensions if not row.get("platform")]
        versions = {row: tuple(map(int, row.get("number", "").split("."))) for row in features}
        self.version = (*max(versions.values()), self.number_after("VK_HEADER_VERSION"))
        self.old_types = self.required([row for row in features if versions[row] <= OLDEST_HEADERS], "type")
        self.portable_types = self.required(portable, "type")
        self.portable_commands = self.required(portable, "command")
        self.values: dict[str, int] = {}
        self.enum_of: dict[str, str] = {}
        for group in self.root.findall("enums"):
            for row in group.findall("enum"):
                self.add_value(row, name_of(group), "")
        for owner in features + extensions:
            for row in for_vulkan(owner.findall("require/enum[@extends]")):
                self.add_value(row, row.get("extends", ""), owner.get("number", ""))

    def number_after(self, define: str) -> int:
        return int("".join(self.types[define].itertext()).split()[-1])

    @staticmethod
    def required(owners: list[Element], tag: str) -> set[str]:
        blocks = [block for owner in owners for block in for_vulkan(owner.findall("require"))]
        return {name_of(row) for block in blocks for row in block.findall(tag)}

    def add_value(self, row: Element, group: str, extension: str) -> None:
        if offset := row.get("offset"):
            value = 1_000_000_000 + (int(row.get("extnumber", extension)) - 1) * 1000 + int(offset)
            value = -value if row.get("dir") else value
        elif bit := row.get("bitpos"):
            value = 1 << int(bit)
        elif re.fullmatch(r"-?\d+|0x[\dA-Fa-f]+", row.get("value", "")):
            value = int(row.get("value", ""), 0)
        else:
            return
        self.values[name_of(row)] = value
        self.enum_of[name_of(row)] = group

    def definition(self, name: str) -> Element:
        row = self.types[name]
        return self.definition(alias) if (alias := row.get("alias")) else row

    def members(self, name: str) -> list[Variable]:
        return [Variable.parse(row) for row in for_vulkan(self.definition(name).findall("member"))]

    def structure_type(self, name: str) -> str:
        return self.definition(name).findall("member")[0].get("values", "")

    def plain_type(self, name: str) -> str:
        """The C type behind a scalar."""
        if name in C_TYPES:
            return name
        row = self.definition(name)
        if row.get("category") in ("handle", "funcpointer"):
            return "void *"
        if row.get("category") == "enum":
            is_wide = self.root.find(f"enums[@name='{name_of(row)}'][@bitwidth='64']") is not None
            return "uint64_t" if is_wide else "int32_t"
        if row.get("category") in ("basetype", "bitmask"):
            return self.plain_type(row.findtext("type", ""))
        raise ValueError(f"{name} is passed by value and is no scalar; teach this script about it")

    def spell(self, variable: Variable) -> str:
        """Its type, in terms that the oldest headers know."""
        is_old = variable.type in C_TYPES or variable.type in self.old_types
        const = "const " * variable.is_const
        if not variable.stars and not variable.lengths:
            return variable.type if is_old else self.plain_type(variable.type)
        return f"{const}{variable.type} {variable.stars or '*'}" if is_old else f"{const}void *"

    def shape(self, variable: Variable) -> tuple[int, int]:
        """Its size and alignment, on a 64-bit system."""
        if variable.stars:
            size = alignment = POINTER_BYTES
        elif variable.type not in C_TYPES and self.definition(variable.type).get("category") in ("struct", "union"):
            size, alignment = self.layout(variable.type)
        else:
            size = alignment = C_TYPES.get(self.plain_type(variable.type), POINTER_BYTES)
        for length in variable.lengths:
            size *= int(length) if length.isdigit() else self.values[length]
        return size, alignment

    def layout(self, name: str) -> tuple[int, int]:
        is_union = self.definition(name).get("category") == "union"
        end, widest = 0, 1
        for size, alignment in map(self.shape, self.members(name)):
            end = max(end, size) if is_union else end + -end % alignment + size
            widest = max(widest, alignment)
        return end + -end % widest, widest

    def plain_bytes(self, name: str) -> int:
        """How much follows pNext before the first pointer, handle or padding."""
        end = HEADER_BYTES
        for member in self.members(name)[2:]:
            size, alignment = self.shape(member)
            is_handle = member.type not in C_TYPES and self.definition(member.type).get("category") == "handle"
            if member.stars or is_handle or end % alignment:
                break
            end += size
        return end - HEADER_BYTES


def title_of(command: str) -> str:
    """vkCmdDecodeVideoKHR gives "Decode video"."""
    return " ".join(re.findall("[A-Z][a-z]+", command.removeprefix("vkCmd"))).capitalize()


def task_of(name: str, command: Element, parameters: list[Variable]) -> str:
    if not name.startswith("vkCmd"):
        if re.match(r"vkWait|vk\w+WaitIdle|vkAcquireNextImage", name):
            return "WAITS"
        return "BUILDS" if re.match(r"vkCreate\w+Pipelines|vkCreate\w+Module", name) else "ON_HOST"
    tasks = set(command.attrib["tasks"].split(","))
    if tasks == {"state"}:
        return "SETS_STATE"
    if "action" not in tasks or tasks & {"state", "synchronization"} or re.search(BOOKKEEPING, name):
        return "TAKES_TIME"
    if name.startswith("vkCmdDraw"):
        counts = [f"p{number}" for number, parameter in enumerate(parameters, 1) if parameter.name == "drawCount"]
        return f"{'DRAWS_MESHES' if re.search('Mesh|Cluster', name) else 'DRAWS'}({counts[0] if counts else 1})"
    if command.get("renderpass") == "inside" and "indirection" not in tasks:
        return "TAKES_TIME"
    return f'{"COPIES" if name.startswith("vkCmdCopy") else "COMPUTES"}("{title_of(name)}")'


def command_rows(registry: Registry) -> Iterator[str]:
    yield "// COMMAND(name, result, task, parameter types...), in the order of strcmp(). hooks.h defines the tasks."
    yield "// ALIAS(name, the command that it is another name of, result, task, parameter types...)"
    for name in sorted(registry.portable_commands - LOADERS_OWN):
        original = name
        while alias := registry.commands[original].get("alias"):
            original = alias
        command = registry.commands[original]
        parameters = [Variable.parse(row) for row in for_vulkan(command.findall("param"))]
        if parameters[0].type not in DISPATCHABLE:
            continue
        result = command.findtext("proto/type", "")
        fields = [
            f"COMMAND({name}" if original == name else f"ALIAS({name}, {original}",
            result if result == "VkResult" else registry.plain_type(result),
            task_of(original, command, parameters),
            *map(registry.spell, parameters),
        ]
        row = ", ".join(field.replace(" ", "~") for field in fields) + ")"
        yield textwrap.fill(row, 120, subsequent_indent="    ").replace("~", " ")


def structure_rows(registry: Registry) -> Iterator[str]:
    yield "// STRUCTURE(sType, size, bytes after pNext that hold only values, name), in the order of sType."
    rows = []
    for name in registry.portable_types:
        row = registry.types[name]
        is_copied = COPIED_CHAINS & set(row.get("structextends", "").split(","))
        is_hashed = re.fullmatch(r"Vk(Graphics)?Pipeline\w+CreateInfo[A-Z]*", name)
        if row.get("category") == "struct" and not row.get("alias") and (is_copied or is_hashed):
            number = registry.values[registry.structure_type(name)]
            rows.append((number, registry.layout(name)[0], registry.plain_bytes(name), name))
    yield from (f"STRUCTURE({', '.join(map(str, row))})" for row in sorted(rows))


def format_rows(registry: Registry) -> Iterator[str]:
    yield "// FORMAT(number, name, a block's width, height and depth, its bytes in each plane...), in order of number."
    yield "// Where there is a stencil, the bytes are those of the depth alone, as a copy lays it out."
    formats = {name_of(row): row for row in registry.root.findall("formats/format") if name_of(row) in registry.values}
    for name in sorted(formats, key=registry.values.__getitem__):
        row = formats[name]
        planes = [formats[plane.get("compatible", "")] for plane in row.findall("plane")] or [row]
        sizes = [plane.get("blockSize", "") for plane in planes]
        if (depth := row.find("component[@name='D']")) is not None:
            sizes = ["2" if depth.get("bits") == "16" else "4"]
        fields = [*row.get("blockExtent", "1,1,1").split(","), *sizes]
        yield f'FORMAT({registry.values[name]}, "{name.removeprefix("VK_FORMAT_")}", {", ".join(fields)})'


def failure_rows(registry: Registry) -> Iterator[str]:
    yield "// FAILURE(code, name)"
    for name, value in registry.values.items():
        if registry.enum_of[name] == "VkResult" and value < 0:
            yield f'FAILURE({value}, "{name}")'


def newer_rows(registry: Registry) -> Iterator[str]:
    yield "// What the layer reads, for headers that lack it. Include it after them."
    yield "// clang-format off"
    for macro, names in NEWER_NAMES.items():
        yield f"\n#ifndef {macro}"
        for name in names:
            constant = registry.structure_type(name) if name in registry.types else name
            group = registry.enum_of[constant]
            value = registry.values[constant]
            yield (
                f"#define {constant} (({group}){value})"
                if group in registry.old_types
                else f"#define {constant} {value}"
            )
            if name in registry.types:
                yield "typedef struct {"
                for member in registry.members(name):
                    yield f"    {registry.spell(member)} {member.name};".replace("* ", "*")
                yield f"}} {name};"
        yield "#endif"


def main(registry_path: Path, folder: Path) -> None:
    registry = Registry(registry_path)
    heading = f"// Written by generate.py from the registry of Vulkan {'.'.join(map(str, registry.version))}."
    tables = {
        "commands.def": command_rows,
        "structures.def": structure_rows,
        "formats.def": format_rows,
        "failures.def": failure_rows,
        "newer.h": newer_rows,
    }
    for name, rows in tables.items():
        (folder / name).write_text("\n".join([heading, *rows(registry), ""]))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) == 3 else Path(__file__).parent)
