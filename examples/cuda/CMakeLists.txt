if(TARGET millpond_cuda)
  millpond_example(staging.cpp LINK millpond_cuda CUDA::cudart PAGE cuda.md NO_RUN)
endif()
