// A directory for one test's files.

#ifndef LITHE_TESTS_FILES_SCRATCH_H_
#define LITHE_TESTS_FILES_SCRATCH_H_

#include <ftw.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace lithe {

class Scratch {
 public:
  Scratch() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    nftw(
        path_.c_str(),
        [](const char* path, const struct stat*, int, FTW*) {
          return std::remove(path);
        },
        8, FTW_DEPTH | FTW_PHYS);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const {
    return path_ + "/" + name;
  }

 private:
  std::string path_ = testing::TempDir() + "lithe-XXXXXX";
};

}  // namespace lithe

#endif  // LITHE_TESTS_FILES_SCRATCH_H_
