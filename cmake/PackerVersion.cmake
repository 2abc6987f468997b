# Writes to OUTPUT a function that gives a hash of the files that the file LIST names.
file(READ ${LIST} sources)
set(hashes "")
foreach(source IN LISTS sources)
  file(MD5 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(MD5 hash ${hashes})
file(WRITE ${OUTPUT}
     "namespace neurun::core {\nconst char* packer_version() { return \"${hash}\"; }\n}\n")
