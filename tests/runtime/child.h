#ifndef LITHE_TESTS_RUNTIME_CHILD_H_
#define LITHE_TESTS_RUNTIME_CHILD_H_

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace lithe {

// Runs the expectations of `body` in the child of a fork, which then exits as a
// program does. A child that hangs is a failure.
template <typename Body>
void ExpectInChild(Body body) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "a sanitizer's own locks do not survive a fork";
#endif
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    body();
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace lithe

#endif  // LITHE_TESTS_RUNTIME_CHILD_H_
