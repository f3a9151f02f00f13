#include "python_lines.h"

namespace cudaprof {
namespace {

// The table is pairs of bytes: how much code a span has, and how far its line is from the line before.
int line_in_3_10(std::string_view table, int line, int64_t offset) {
  constexpr int8_t NO_LINE = -128;
  int64_t end = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    int8_t change = table[at + 1];
    if (change != NO_LINE) line += change;
    end += uint8_t(table[at]);
    if (offset < end) return change == NO_LINE ? 0 : line;
  }
  return 0;
}

// Six bits a byte, the lowest first, and a seventh that says whether more follow. The number's lowest bit is its sign.
int signed_number(std::string_view bytes) {
  constexpr unsigned BITS = 6, MORE_FOLLOW = 1 << BITS, MOST_BYTES = 5;
  unsigned number = 0;
  for (size_t at = 0; at < bytes.size() && at < MOST_BYTES; at++) {
    number |= (bytes[at] & (MORE_FOLLOW - 1)) << BITS * at;
    if (!(bytes[at] & MORE_FOLLOW)) break;
  }
  return number & 1 ? -int(number >> 1) : int(number >> 1);
}

// Only an entry's first byte has its highest bit set. That byte holds the entry's form, and the length of its span.
int line_since_3_11(std::string_view table, int line, int64_t offset) {
  constexpr int BEGINS_ENTRY = 0x80, INSTRUCTION_BYTES = 2;
  enum Form { SAME_LINE = 10, TWO_LINES_ON = 12, WITHOUT_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
  int64_t end = 0;
  for (size_t at = 0; at < table.size(); at++) {
    uint8_t head = table[at];
    if (!(head & BEGINS_ENTRY)) continue;
    int form = head >> 3 & 15;
    if (form > SAME_LINE && form <= TWO_LINES_ON) line += form - SAME_LINE;
    if (form == WITHOUT_COLUMNS || form == LONG) line += signed_number(table.substr(at + 1));
    end += INSTRUCTION_BYTES * ((head & 7) + 1);
    if (offset < end) return form == NO_LINE ? 0 : line;
  }
  return 0;
}

}  // namespace

int python_line(int minor_version, std::string_view table, int first_line, int64_t offset) {
  if (offset < 0) return 0;
  return minor_version == 10 ? line_in_3_10(table, first_line, offset) : line_since_3_11(table, first_line, offset);
}

}  // namespace cudaprof
