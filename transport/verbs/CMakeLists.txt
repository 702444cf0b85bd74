pkg_check_modules(verbs QUIET IMPORTED_TARGET libibverbs librdmacm>=1.2)
millpond_require("the verbs transport" "libibverbs and librdmacm" verbs_FOUND)
millpond_plugin(verbs LINK PkgConfig::verbs)
