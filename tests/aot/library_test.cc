// Compiled libraries, beside each other and beside the JIT.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <thread>

#include "lithe/export.h"
#include "lithe/module.h"
#include "lithe/preprocessing.h"
#include "paths.h"
#include "runtime/abi/descriptor.h"
#include "sample.h"
#include "tests/files/scratch.h"

namespace lithe {
namespace {

using testing::HasSubstr;

Tensor Waves(int64_t rows, int64_t columns) {
  std::vector<float> values(rows * columns);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(i * 0.7f);
  return *Tensor::Vector(values).Reshape({rows, columns});
}

Fields Batch() {
  return {{"x", Tensor::Vector<float>({1, 2, 0.3})},
          {"y", Tensor::Vector<float>({2, 4, 0.7})}};
}

const lithe_library& SecondLibrary() {
  return *static_cast<const lithe_library*>(
      dlsym(dlopen(kSecondLibrary, RTLD_NOW), "second_library"));
}

TEST(Library, GivesTheBitsOfTheJit) {
  const Instance instance = *Instance::Create(sample_library);
  const Function jit = *LoadedExport::Load(kSampleExport)->GetFunction("layer");
  for (const int64_t size : {0, 1, 17, 131}) {
    const std::vector<Value> arguments = {Waves(size, 45), Waves(45, size + 2)};
    EXPECT_EQ(*instance.Call("layer", arguments),
              *jit.Call<std::vector<Value>>(arguments));
  }
}

TEST(Library, SharesCheckpointsWithTheJit) {
  const Scratch scratch;
  const std::string path = scratch / "state.safetensors";
  LoadedExport jit = *LoadedExport::Load(kSampleExport);
  const Function step = *jit.GetFunction("step");
  ASSERT_TRUE(step.Call(Batch()).ok());
  ASSERT_TRUE(Checkpoint().Add(jit).Save(path).ok());
  Instance instance = *Instance::Create(sample_library, {.weights_path = path});
  EXPECT_EQ(instance.Call("step", Batch())->at(0), *step.Call<Value>(Batch()));

  // Back into the objects of a program that knows nothing of the export.
  ASSERT_TRUE(Checkpoint().Add(instance).Save(path).ok());
  const Variable w("w", Tensor::Scalar(0.0f));
  const Variable trips("trips", Tensor::Scalar<int64_t>(0));
  const Generator noise(0, "noise");
  Vocabulary words;
  Standardizer scaler;
  Checkpoint own;
  own.Add({w, trips, noise.state()}).Add("words", words).Add("x", scaler);
  ASSERT_TRUE(own.Restore(path).ok());
  EXPECT_EQ(w.Read(), jit.GetVariable("w")->Read());

  words = *Vocabulary::FromTokens({"a", "longer", "list"});
  ASSERT_TRUE(own.Save(path).ok());
  ASSERT_TRUE(Checkpoint().Add(instance).Restore(path).ok());
  Vocabulary carried;
  ASSERT_TRUE(instance.ReadExtras(Checkpoint().Add("words", carried)).ok());
  EXPECT_EQ(carried.tokens(), words.tokens());
}

TEST(Library, SeedsAsAModuleDoes) {
  struct Noisy : nn::Module {
    Generator noise = AddGenerator("noise");
  } module;
  module.set_seed(12);
  const Instance instance = *Instance::Create(sample_library);
  instance.Seed(12);
  EXPECT_EQ(instance.GetVariable("noise")->Read(), module.noise.state().Read());
  EXPECT_EQ(instance.GetVariable("trips")->Read(), Tensor::Scalar<int64_t>(7));
}

TEST(Library, NeedsItsSeparateWeights) {
  EXPECT_THAT(Instance::Create(SecondLibrary()).status().ToString(),
              HasSubstr("second.safetensors"));
  const Instance instance =
      *Instance::Create(SecondLibrary(), {.weights_path = kSecondWeights});
  EXPECT_STREQ(instance.target(), "x86-64");
  EXPECT_EQ(instance.GetVariable("trips")->Read(), Tensor::Scalar<int64_t>(7));
}

TEST(Library, TwoRunOnOneRuntimeFromManyThreads) {
  const std::vector<Value> arguments = {Waves(200, 64), Waves(64, 200)};
  std::vector<std::jthread> threads;
  for (const lithe_library* library :
       {&sample_library, &sample_library, &SecondLibrary()}) {
    const Instance instance =
        *Instance::Create(*library, {.weights_path = kSecondWeights});
    const std::vector<Value> alone = *instance.Call("layer", arguments);
    threads.emplace_back([=, &arguments] {
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(*instance.Call("layer", arguments), alone);
      }
    });
  }
}

TEST(Library, RefusesAnotherVersion) {
  lithe_library newer = sample_library;
  ++newer.abi_version;
  EXPECT_THAT(Instance::Create(newer).status().ToString(),
              HasSubstr("ABI version 2"));
  EXPECT_EQ(lithe_function_at(&newer, 0), nullptr);
}

class CApi : public testing::Test {
 protected:
  CApi() { EXPECT_EQ(lithe_create(&sample_library, nullptr, &instance_), 0); }
  ~CApi() override { lithe_destroy(instance_); }

  static void ExpectRefused(lithe_status status, const char* cause) {
    EXPECT_EQ(status, LITHE_INVALID_ARGUMENT) << cause;
    EXPECT_THAT(lithe_last_error(), HasSubstr(cause));
  }

  lithe_instance* instance_ = nullptr;
};

TEST_F(CApi, CancelsALoopThatNeverEnds) {
  std::thread spinner(
      [&] { EXPECT_EQ(sample_spin(instance_, true), LITHE_CANCELLED); });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  lithe_cancel(instance_);
  spinner.join();
  lithe_tensor trips;
  ASSERT_EQ(lithe_read_variable(instance_, "trips", &trips), LITHE_OK);
  EXPECT_EQ(*static_cast<const int64_t*>(trips.data), 7);
  lithe_release(trips.owner);
}

TEST_F(CApi, RefusesMalformedCalls) {
  const float data[6] = {};
  const lithe_tensor good = {LITHE_FLOAT32, 1, {2}, data};
  const auto step = [&](lithe_tensor x) {
    return sample_step(instance_, x, good, nullptr);
  };
  ExpectRefused(step({}), "the dtype is 0");
  ExpectRefused(step({LITHE_FLOAT32, 9}), "the rank must be");
  ExpectRefused(step({LITHE_FLOAT32, 1, {-2}, data}), "-2");
  ExpectRefused(step({LITHE_INT32, 1, {2}, data}), "i32");
  ExpectRefused(sample_step(nullptr, good, good, nullptr), "instance is null");

  const int64_t starts[] = {0, 2};
  const lithe_tensor splits = {LITHE_INT64, 1, {2}, starts};
  const lithe_tensor values = {LITHE_FLOAT32, 2, {2, 3}, data};
  const auto groups = [&](lithe_ragged rows) {
    return sample_groups(instance_, rows, nullptr, nullptr);
  };
  EXPECT_EQ(groups({3, {1, LITHE_RAGGED, 3}, values, &splits}), LITHE_OK);
  ExpectRefused(groups({3, {1, LITHE_RAGGED, 3}, values}), "splits 0");
  ExpectRefused(groups({3, {1, 2, 3}, values, &splits}), "LITHE_RAGGED");
  ExpectRefused(groups({3, {1, LITHE_RAGGED, 4}, values, &splits}), "[4]");

  lithe_value result;
  const lithe_function* own = lithe_find_function(&sample_library, "step");
  ExpectRefused(lithe_call(instance_, own, nullptr, 0, &result, 1),
                "expected 2 arguments");
  ExpectRefused(lithe_call(instance_, own, nullptr, 0, nullptr, 0),
                "result count");
  ExpectRefused(lithe_call(instance_, lithe_function_at(&SecondLibrary(), 0),
                           nullptr, 0, &result, 1),
                "not one of library \"sample\"");
  const lithe_instance_options unset = {};
  ExpectRefused(lithe_create(&sample_library, &unset, &instance_), "size");
}

}  // namespace
}  // namespace lithe
