#include "numa/node.hpp"
