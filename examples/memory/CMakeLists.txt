millpond_example(buffers.c PAGE buffers.md)
millpond_example(numa.cpp PAGE numa.md)
millpond_example(regions.cpp PAGE regions.md)
