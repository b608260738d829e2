// What lithe/datasets.py is built on. A step may run Python code on any thread,
// so every step is taken without the interpreter lock.

#include <nanobind/stl/map.h>

#include "python/bindings/boxed.h"

namespace lithe::python {

template <>
bool Is<Dataset>(nb::handle object) {
  return Boxed<Dataset>::Find(object) != nullptr;
}
template <>
Dataset From<Dataset>(nb::handle object) {
  return Boxed<Dataset>::Get(object);
}
template <>
nb::object ToPython<Dataset>(const Dataset& value) {
  return Boxed<Dataset>::Make(value);
}

namespace {

using Object = nb::handle;
using Names = std::vector<std::string>;

const Dataset& DatasetOf(Object x) { return Boxed<Dataset>::Get(x); }

Dataset Step(absl::FunctionRef<Dataset()> step) {
  Dataset dataset;
  absl::Status status;
  WithoutLock([&] {
    dataset = step();
    status = dataset.status();
  });
  Check(status);
  return dataset;
}

// `start(epoch)` gives a function that returns each element, and then None.
absl::StatusOr<Dataset::Generator> Start(const SharedObject& start,
                                         int64_t epoch) {
  SharedObject next;
  const absl::Status started =
      RunPython([&] { next = Share(Object(start.get())(epoch)); });
  if (!started.ok()) return started;
  return [next]() -> absl::StatusOr<std::optional<Fields>> {
    std::optional<Fields> element;
    const absl::Status status = RunPython([&] {
      const nb::object given = Object(next.get())();
      if (!given.is_none()) element = From<Fields>(given);
    });
    if (!status.ok()) return status;
    return element;
  };
}

absl::StatusOr<Fields> Apply(const SharedObject& function, Fields fields,
                             uint64_t seed) {
  const absl::Status status = RunPython([&] {
    fields = From<Fields>(Object(function.get())(ToPython(fields), seed));
  });
  if (!status.ok()) return status;
  return fields;
}

void BindSources(nb::module_& core) {
  Def(core, "dataset_from_tensors", [](Object object) {
    const Fields fields = From<Fields>(object);
    return Step([&] { return Dataset::FromTensors(fields); });
  });
  Def(core, "dataset_from_examples", [](Object list) {
    const std::vector<Fields> examples = ListFrom<Fields>(list);
    return Step([&] { return Dataset::FromExamples(examples); });
  });
  Def(core, "dataset_from_generator", [](Object specs, Object function) {
    const Signature signature = ListFrom<Spec>(specs);
    const SharedObject start = Share(function);
    return Step([&] {
      return Dataset::FromGenerator(
          signature, [start](int64_t epoch) { return Start(start, epoch); });
    });
  });
  Def(core, "dataset_from_safetensors",
      [](Object file, const std::map<std::string, std::string>& splits,
         const Names& fields) {
        const std::string path = PathFrom(file);
        return Step(
            [&] { return Dataset::FromSafetensors(path, {splits, fields}); });
      });
  Def(core, "dataset_from_npy",
      [](const std::map<std::string, std::string>& paths) {
        return Step([&] { return Dataset::FromNpy(paths); });
      });
  Def(core, "dataset_zip", [](Object list) {
    const std::vector<Dataset> parts = ListFrom<Dataset>(list);
    return Step([&] { return Dataset::Zip(parts); });
  });
}

void BindSteps(nb::module_& core) {
  Def(core, "dataset_map",
      [](const Dataset& x, Object object, std::optional<uint64_t> seed,
         Object specs) {
        const Signature signature = ListFrom<Spec>(specs);
        auto apply = [function = Share(object)](Fields fields,
                                                uint64_t own = 0) {
          return Apply(function, std::move(fields), own);
        };
        return Step([&] {
          return seed ? x.MapRandom(*seed, apply, signature)
                      : x.Map(apply, signature);
        });
      });
  Def(core, "dataset_filter", [](const Dataset& x, Object object) {
    auto keep = [function = Share(object)](const Fields& fields) {
      bool kept = false;
      RunPythonOrThrow([&] {
        kept = Object(function.get())(ToPython(fields)).ptr() == Py_True;
      });
      return kept;
    };
    return Step([&] { return x.Filter(keep); });
  });
  // The steps that take only integers.
  Def(core, "dataset_step",
      [](const Dataset& x, std::string_view name, Object list) {
        const std::vector<AnyInt> n = ListFrom<AnyInt>(list);
        return Step([&] {
          if (name == "take") return x.Take(n.at(0));
          if (name == "skip") return x.Skip(n.at(0));
          if (name == "repeat") return n.empty() ? x.Repeat() : x.Repeat(n[0]);
          if (name == "cache") return x.Cache();
          if (name == "shuffle") return x.Shuffle({n.at(0), n.at(1)});
          if (name == "window") return x.Window(n.at(0), {n.at(1), n.at(2)});
          if (name == "batch") return x.Batch(n.at(0), {n.at(1) != 0});
          if (name == "unbatch") return x.Unbatch();
          if (name == "shard") return x.Shard(n.at(0), n.at(1));
          if (name == "shard_batches") return x.ShardBatches(n.at(0), n.at(1));
          return x.Prefetch(n.at(0));
        });
      });
  Def(core, "dataset_split", [](const Dataset& x, double fraction) {
    std::pair<Dataset, Dataset> parts;
    Step([&] { return (parts = x.Split(fraction)).first; });
    return parts;
  });
  Def(core, "dataset_ragged_batch",
      [](const Dataset& x, Object count, bool drop, const Names& sequences) {
        const AnyInt size = From<AnyInt>(count);
        return Step([&] { return x.RaggedBatch(size, {drop, sequences}); });
      });
  Def(core, "dataset_padded_batch",
      [](const Dataset& x, Object count, bool drop, const Names& sequences,
         Object length, bool truncate,
         const std::map<std::string, double>& padding) {
        const AnyInt size = From<AnyInt>(count);
        const PaddedBatchOptions options = {
            drop, sequences, From<AnyInt>(length), truncate, padding};
        return Step([&] { return x.PaddedBatch(size, options); });
      });
}

void BindReading(nb::module_& core) {
  Def(core, "dataset_signature",
      [](const Dataset& x, const std::optional<Names>& fields) {
        absl::StatusOr<Signature> signature;
        WithoutLock(
            [&] { signature = fields ? x.signature(*fields) : x.signature(); });
        return Check(signature);
      });
  Def(core, "dataset_facts", [](Object object) {
    const Dataset& x = DatasetOf(object);
    return nb::make_tuple(x.size(), x.endless(), x.varies_by_epoch(),
                          x.batched());
  });

  using Held = Boxed<DatasetIterator>;
  Held::Define(core, "lithe._lithe.core.DatasetIteratorBase");
  Def(core, "iterator", [](Object x, Object epoch) {
    return Held::Make(DatasetIterator(DatasetOf(x), From<AnyInt>(epoch)));
  });
  Def(core, "iterator_next", [](Object x) {
    DatasetIterator& iterator = Held::Get(x);
    absl::StatusOr<std::optional<Fields>> next;
    RunUnlocked([&] { next = iterator.Next(); });
    return Check(std::move(next));
  });
  Def(core, "iterator_position", [](Object x) {
    return std::pair(Held::Get(x).epoch(), Held::Get(x).index());
  });
  Def(core, "iterator_seek", [](Object x, int64_t epoch, int64_t index) {
    DatasetIterator& iterator = Held::Get(x);
    WithoutLock([&] { iterator.Seek(epoch, index); });
  });
}

}  // namespace

void BindDatasets(nb::module_& core) {
  Boxed<Dataset>::Define(core, "lithe._lithe.core.DatasetBase");
  BindSources(core);
  BindSteps(core);
  BindReading(core);
}

}  // namespace lithe::python
