RaytracingAccelerationStructure scene;
RWStructuredBuffer<float> pixels;

struct Payload
{
    float brightness;
};

[shader("miss")]
void miss(inout Payload payload)
{
    payload.brightness = 0;
}

[shader("closesthit")]
void hit(inout Payload payload, BuiltInTriangleIntersectionAttributes attributes)
{
    payload.brightness = 1;
}

[shader("raygeneration")]
void primary_rays()
{
    uint2 pixel = DispatchRaysIndex().xy;
    RayDesc ray = { float3(float2(pixel) / 32 - 1, 1), 0, float3(0, 0, -1), 9 };
    Payload payload = { 0 };
    TraceRay(scene, 0, 255, 0, 0, 0, ray, payload);
    pixels[pixel.y * 64 + pixel.x] = payload.brightness;
}

[shader("compute")]
[numthreads(64, 1, 1)]
void brighten(uint3 thread: SV_DispatchThreadID)
{
    pixels[thread.x] *= 2;
}
