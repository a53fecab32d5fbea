-- Everything that only looks. The first argument names a reader, which takes the rest.
local name = require('call').args(1)

local reader = require('lookups')[name] or require('outcomes')[name] or require('pages')[name]
  or require('family')[name] or require('ages')[name] or require('audit')[name]
  or require('groupreads')[name] or require('groupaudit')[name] or require('search')[name]
return reader()
