"""Names that Python leaves free and CUDA C++ does not."""

import re

_LANGUAGE = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t
    compl concept const const_cast consteval constexpr constinit co_await co_return co_yield
    decltype default delete do double dynamic_cast enum explicit export extern false float friend
    goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private
    protected public register reinterpret_cast requires short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true typedef typeid typename typeof
    union unsigned using virtual void volatile xor xor_eq
"""
# Patterns. The headers that nvcc includes define these.
_MACROS = r"""
    (U?(CHAR|SHRT|INT(\d+|MAX|PTR|_FAST\d+|_LEAST\d+)?|L?LONG))_(MIN|MAX|BIT|WIDTH)
    ([SW]CHAR|BOOL|S?SIZE)_(MIN|MAX|WIDTH) S?NANF?
    (FLT|L?DBL|FP|EXIT|SEEK|LC|CLOCKS?|SCHED|CUDART)_[A-Z\d_]*[A-Z\d] cuda[A-Z]\w*[a-z]
    M_(E|PI|[12]_PI|PI_[24]|LN2|LN10|LOG2E|LOG10E|SQRT2|SQRT1_2|2_SQRTPI)[fl]? HUGE(_VAL[FL]?)?
    (FILENAME|IOV|LINE|MB_LEN|NAME|PATH|RAND|TMP)_MAX (BIG|LITTLE)_ENDIAN BUFSIZ BYTE_ORDER CHECK
    DOMAIN E(DOM|OF|RANGE|INVAL|XIST|BUSY|IO|TIME) INFINITY MAX(_CANON|_INPUT|FLOAT) MOD_OFFSET NULL
    NZERO OVERFLOW PIPE_BUF UNDERFLOW WORD_BIT errno linux std(err|in|out) unix
    blockDim blockIdx gridDim threadIdx warpSize
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi drem erf erfc erfcinv
    erfcx erfinv exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot
    ilogb j0 j1 jn ldexp lgamma log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter
    norm norm3d normcdf normcdfinv pow rcbrt remainder rhypot rint rnorm round rsqrt scalb scalbn
    significand sin sincos sinh sinpi sqrt tan tanh tgamma trunc y0 y1 yn
"""
_LIBRARY = """
    abort abs all any ballot clock cuda dim3 div exit ffs free half half2 index isfinite isinf isnan
    labs llabs llmax llmin main malloc max memcpy memset min mulhi printf puts qsort rand random
    read remove rename rewind rindex saturate select signal signbit size_t sleep std sync
    syncthreads system time timezone tm trap uint ulong umax umin ushort write
    clone daylight drand48 fadd fmul isalnum isalpha isdigit islower isspace isupper iszero memcmp
    srand strcmp strlen tolower toupper
"""
_VECTORS = "char uchar short ushort int uint long ulong longlong ulonglong float double"

RESERVED = re.compile("|".join(f"{_LANGUAGE} {_MACROS}".split()))
# A local variable may hide these, but a function or a constant would clash with them.
LIBRARY_NAMES = frozenset(
    [
        *_LIBRARY.split(),
        *(name + suffix for name in _MATH.split() for suffix in ("", "f", "l")),
        *(name + count for name in _VECTORS.split() for count in "1234"),
    ]
)
