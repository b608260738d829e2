// A U-Net with two levels, for images of any size. Its names are those of its
// PyTorch twin, in tests/unet/generate.py.

#ifndef LITHE_EXAMPLES_UNET_MODEL_H_
#define LITHE_EXAMPLES_UNET_MODEL_H_

#include <string>
#include <utility>

#include "lithe/image_layers.h"
#include "lithe/norm_layers.h"

namespace lithe::example {

class Block : public nn::Layer {
 public:
  Block(Module* parent, std::string name, int filters, int stride = 1)
      : Layer(parent, std::move(name)),
        // PyTorch's padding=1. With a stride, Padding::kSame is not the same.
        conv_(this, "conv",
              {.filters = filters,
               .kernel_size = 3,
               .strides = stride,
               .explicit_padding = {{1, 1}}}) {}

 protected:
  Expr Forward(const Expr& x) override { return Relu(norm_(conv_(x))); }

 private:
  nn::Conv2D conv_;
  nn::GroupNorm norm_{this, "norm", {.groups = 2}};
};

struct UNet : nn::Module {
  Block down0{this, "down0", 8};
  Block down1{this, "down1", 16, /*stride=*/2};
  Block bottom{this, "bottom", 16};
  Block up1{this, "up1", 16};
  nn::Conv2DTranspose grow{
      this, "grow", {.filters = 8, .kernel_size = 2, .strides = 2}};
  Block up0{this, "up0", 8};
  nn::Conv2D logits{this, "logits", {.filters = 2, .kernel_size = 1}};

  // From [batch, height, width, channels] to two logits for each pixel.
  Expr operator()(Expr image) {
    const Expr fine = down0(image);
    const Expr middle = down1(fine);
    const Expr coarse =
        bottom(MaxPool(middle, {.window = 2, .ceil_mode = true}));
    Expr x = Resize(coarse, {middle.dim(1), middle.dim(2)});
    x = grow(up1(Concat({x, middle}, -1)));
    // An odd size was rounded up on the way down.
    x = x[{Slice(), Slice(0, fine.dim(1)), Slice(0, fine.dim(2))}];
    return logits(up0(Concat({x, fine}, -1)));
  }
};

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_UNET_MODEL_H_
