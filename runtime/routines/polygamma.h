// The logarithm of the gamma function and its derivatives, for one number.

#ifndef LITHE_RUNTIME_ROUTINES_POLYGAMMA_H_
#define LITHE_RUNTIME_ROUTINES_POLYGAMMA_H_

namespace lithe::core {

// Derivative `order + 1` of log |gamma(x)|, for an order from -1 on.
float PolygammaOf(int order, float x);
double PolygammaOf(int order, double x);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_ROUTINES_POLYGAMMA_H_
