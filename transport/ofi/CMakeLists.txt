pkg_check_modules(libfabric IMPORTED_TARGET libfabric>=1.17)
millpond_require("the ofi transport" "libfabric 1.17 or later" libfabric_FOUND)
millpond_plugin(ofi LINK PkgConfig::libfabric)
