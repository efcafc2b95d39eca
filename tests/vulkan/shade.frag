#version 450
layout(constant_id = 0) const int shade = 0;
layout(location = 0) out vec4 colour;

void main()
{
    colour = vec4(shade / 255.0);
}
