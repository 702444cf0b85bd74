// Stands in for libFuzzer where the compiler lacks it: runs the inputs in a folder, and then
// pseudo-random ones, which are the same every time.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

extern "C" int LLVMFuzzerInitialize(int*, char***);
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int count, char** arguments) {
  if (count != 3) return std::fputs("usage: fuzz FOLDER RANDOM_INPUTS\n", stderr), 2;
  LLVMFuzzerInitialize(&count, &arguments);
  for (const auto& entry : std::filesystem::directory_iterator(arguments[1])) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::vector<uint8_t> input(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  std::minstd_rand random;
  for (long left = std::atol(arguments[2]); left > 0; --left) {
    std::vector<uint8_t> input(random() % 512);
    for (uint8_t& byte : input) byte = random() % 2 == 0 ? random() % 16 : random();
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
