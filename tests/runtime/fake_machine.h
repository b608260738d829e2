#ifndef LITHE_TESTS_RUNTIME_FAKE_MACHINE_H_
#define LITHE_TESTS_RUNTIME_FAKE_MACHINE_H_

#include <gtest/gtest.h>
#include <stdlib.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "runtime/system/affinity.h"
#include "runtime/system/quotas.h"

namespace lithe {

// While it lives, the runtime reads /proc and /sys from a temporary folder.
class FakeMachine {
 public:
  FakeMachine() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  FakeMachine(const FakeMachine&) = delete;
  FakeMachine& operator=(const FakeMachine&) = delete;
  ~FakeMachine() {
    ReadFrom("");
    std::filesystem::remove_all(root_);
  }

  void Write(const std::string& path, const std::string& text) {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << "\n";
    ReadFrom(root_.c_str());
  }

  void LimitMemory(int64_t bytes) {
    Write("/sys/fs/cgroup/memory.max", std::to_string(bytes));
  }

 private:
  static void ReadFrom(const char* root) {
    core::ReadQuotasUnder(root);
    core::SetCpuShare(0);
  }

  std::string root_ = testing::TempDir() + "machine-XXXXXX";
};

}  // namespace lithe

#endif  // LITHE_TESTS_RUNTIME_FAKE_MACHINE_H_
