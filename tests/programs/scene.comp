#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Squares { uint squares[]; };
void main() { squares[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x * gl_GlobalInvocationID.x; }
