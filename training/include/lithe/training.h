// Everything needed to define and train a model.

#ifndef LITHE_TRAINING_H_
#define LITHE_TRAINING_H_

// IWYU pragma: begin_exports
#include "lithe/attention.h"
#include "lithe/classification_metrics.h"
#include "lithe/crf.h"
#include "lithe/dataset.h"
#include "lithe/embedding_bag.h"
#include "lithe/fit.h"
#include "lithe/image_layers.h"
#include "lithe/initializers.h"
#include "lithe/layers.h"
#include "lithe/lithe.h"
#include "lithe/lora.h"
#include "lithe/losses.h"
#include "lithe/metrics.h"
#include "lithe/module.h"
#include "lithe/norm_layers.h"
#include "lithe/optimizers.h"
#include "lithe/plateau.h"
#include "lithe/poisson_batches.h"
#include "lithe/prelu.h"
#include "lithe/preprocessing.h"
#include "lithe/privacy.h"
#include "lithe/readers.h"
#include "lithe/recurrent.h"
#include "lithe/safetensors.h"
// IWYU pragma: end_exports

#endif  // LITHE_TRAINING_H_
