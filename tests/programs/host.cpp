// For a plain gdb. The first argument says how it ends. The tests rely on these lines' numbers.
#include <cstdio>
#include <cstring>

struct Point { float x, y; int tags[3]; };
int table[300];

int twice(int value) {
  int result = 2 * value;
  return result;
}

int main(int count, char** words) {
  Point point = {1.5f, 2.5f, {7, 8, 26}};
  int total = 0;
  for (int i = 0; i < 20; i++) {
    total += twice(i);
    table[i] = point.tags[0] = total;
  }
  for (int i = 1; i < count; i++) printf("[%s]\n", words[i]);
  if (count > 1 && !strcmp(words[1], "crash")) *(volatile int*)8 = 1;
  for (volatile bool spinning = count > 1 && !strcmp(words[1], "spin"); spinning;) {}
  return count > 1 && !strcmp(words[1], "fail") ? 9 : 0;
}
