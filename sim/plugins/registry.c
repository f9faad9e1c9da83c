#include "plugins/registry.h"

const family *registry_family(const family *built_in)
{
    return built_in;
}
