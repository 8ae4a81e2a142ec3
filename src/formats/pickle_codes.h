// The instructions of Python's pickle that plain data needs, under Python's names.
#pragma once

// clang-format off
typedef enum {
    MARK = '(', EMPTY_TUPLE = ')', STOP = '.', BINBYTES = 'B', SHORT_BINBYTES = 'C', BINFLOAT = 'G',
    BININT = 'J', BININT1 = 'K', BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R',
    BINSTRING = 'T', SHORT_BINSTRING = 'U', BINUNICODE = 'X', EMPTY_LIST = ']', APPEND = 'a',
    BUILD = 'b', GLOBAL = 'c', APPENDS = 'e', BINGET = 'h', LONG_BINGET = 'j', BINPUT = 'q',
    LONG_BINPUT = 'r', SETITEM = 's', TUPLE = 't', SETITEMS = 'u', EMPTY_DICT = '}',
    PROTO = 0x80, TUPLE1 = 0x85, TUPLE2, TUPLE3, NEWTRUE, NEWFALSE, LONG1, SHORT_BINUNICODE = 0x8C,
    STACK_GLOBAL = 0x93, MEMOIZE, FRAME
} opcode;
// clang-format on
