#ifndef LITHE_TRAINING_FIT_INTERRUPT_H_
#define LITHE_TRAINING_FIT_INTERRUPT_H_

namespace lithe::internal {

// While any of these lives, Ctrl-C and SIGTERM are only noted. Another, a
// second or more later, ends the process.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  bool interrupted() const;
  // Whether that was by SIGTERM.
  bool terminated() const;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_INTERRUPT_H_
