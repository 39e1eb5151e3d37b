/* lua SCRIPT [ARG...]: runs a script, or standard input for "-", with the arguments in `...`. */
#include <stdio.h>
#include <string.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: lua SCRIPT [ARG...]\n", stderr);
        return 2;
    }
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int status = luaL_loadfile(lua, strcmp(argv[1], "-") ? argv[1] : NULL);
    if (status == LUA_OK) {
        for (int i = 2; i < argc; i++) lua_pushstring(lua, argv[i]);
        status = lua_pcall(lua, argc - 2, 0, 0);
    }
    if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return status != LUA_OK;
}
