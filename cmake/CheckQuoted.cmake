# Fails unless PAGE has all of SOURCE in it, so that the code in the docs is code that compiles.
file(READ ${SOURCE} source)
file(READ ${PAGE} page)
string(FIND "${page}" "${source}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "${PAGE} does not quote ${SOURCE} as it now is")
endif()
