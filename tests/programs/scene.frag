#version 450
layout(location = 0) in vec2 uv;
layout(push_constant) uniform Tile { vec4 place; vec4 tint; float depth; int rounds; } tile;
layout(location = 0) out vec4 colour;

float ripple(float seed) {
  float wave = sin(seed * 3.0 + uv.y);
  return wave * 0.5 + 0.5;
}

void main() {
  float shade = uv.x;
  int total = 0;
  for (int i = 0; i < tile.rounds; i++) {
    shade = ripple(shade);
    total += 100;
  }
  colour = vec4(tile.tint.rgb * (0.5 + 0.5 * shade), tile.tint.a);
  if (gl_FragCoord.xy == vec2(1279.5, 719.5)) discard;
}
