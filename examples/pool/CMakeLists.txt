millpond_example(pool.c PAGE pool.md)
millpond_example(typed_pool.cpp PAGE pool.md)
