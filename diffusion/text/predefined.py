"""The names that code may use without defining them, for the table in `languages`."""

import builtins

JAVASCRIPT = """
    Array ArrayBuffer BigInt Boolean Buffer Date Error Infinity Intl JSON Map Math NaN Number Object
    Promise Proxy RangeError Reflect RegExp Set String Symbol SyntaxError TextDecoder TextEncoder
    TypeError URL URLSearchParams Uint8Array WeakMap WeakSet arguments clearInterval clearTimeout
    console decodeURIComponent document encodeURIComponent exports fetch globalThis isFinite isNaN
    module parseFloat parseInt process queueMicrotask require setInterval setTimeout structuredClone
    undefined window
"""
TYPESCRIPT = f"""{JAVASCRIPT}
    Awaited Exclude Extract Iterable NonNullable Omit Parameters Partial Pick Readonly ReadonlyArray
    Record Required ReturnType
"""
C = """
    EOF FILE INT_MAX INT_MIN NULL SIZE_MAX abort abs assert atof atoi calloc ceil errno exit fabs
    fclose fflush fgets floor fmax fmin fopen fprintf fputs fread free fwrite getchar isalnum
    isalpha isdigit isspace malloc memchr memcmp memcpy memmove memset perror pow printf putchar
    puts qsort realloc scanf snprintf sprintf sqrt sscanf stderr stdin stdout strcat strchr strcmp
    strcpy strdup strlen strncmp strncpy strrchr strstr strtod strtol tolower toupper
"""
CPP = f"{C} std const_cast dynamic_cast reinterpret_cast static_cast"
PYTHON = " ".join([*dir(builtins), "__file__"])
GO = """
    _ any append bool byte cap clear close comparable complex copy delete error float32 float64
    imag int int16 int32 int64 int8 len make max min new panic print println real recover rune
    string uint uint16 uint32 uint64 uint8 uintptr
"""
RUST = """
    AsRef Box Clone Copy Default Drop Eq Err Fn FnMut FnOnce From Into IntoIterator Iterator
    None Ok Option Ord PartialEq PartialOrd Result Self Send Some String Sync ToString Vec
    assert assert_eq assert_ne bool char core dbg debug_assert drop eprint eprintln f32 f64
    format i128 i16 i32 i64 i8 isize matches panic print println std str todo u128 u16 u32 u64
    u8 unimplemented unreachable usize vec write writeln
"""
JAVA = """
    ArithmeticException Boolean Byte CharSequence Character Class Comparable Double Enum Error
    Exception Float IllegalArgumentException IllegalStateException IndexOutOfBoundsException
    Integer InterruptedException Iterable Long Math NullPointerException Number
    NumberFormatException Object Override Runnable RuntimeException Short String StringBuilder
    System Thread Throwable UnsupportedOperationException java var
"""
LUA = """
    _G assert coroutine debug error getmetatable io ipairs load math next os package pairs pcall
    print rawequal rawget rawlen rawset require select self setmetatable string table tonumber
    tostring type unpack utf8 xpcall
"""
KEYWORDS = """
    False NULL None True and as async await begin bool break case catch const continue def default
    do done double echo elif else elsif end false fi final finally float fn for foreach fun func
    function guard if in int is let local long match my new nil not null or print println puts raise
    rescue return self string switch then this throw true try unless until val var void when while
    yield
"""
"""Without a grammar, keywords look like names too, so those that most languages share count."""
LIBRARY = """
    BigInt Counter Decimal Path abs accumulate bisect
    casefold ceil dataclass defaultdict deque divmod endswith
    enumerate fromkeys frozenset fsum getattr gmatch groupby gsub hasattr heapq hypot ipairs
    isinstance islice itemgetter itertools lstrip max min namedtuple pairwise partition
    pcall removeprefix removesuffix reversed rsplit rstrip setdefault sorted splice splitlines sqrt
    startswith sum suppress tonumber tostring unpack urlencode xpcall zip
"""
"""Functions that an instruction may name, and that are seldom meant as English words there."""
