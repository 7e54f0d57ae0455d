"""What a script may import from MCE.

Every sandbox waits for this package to load.  So its modules leave typing to
the type checker, and take the C half of json, signal, socket and ast without
the Python half, which would import re, enum and collections.
"""

from io import BytesIO, StringIO

from mce._api import Api, load_result
from mce._files import attach, download
from mce._paginate import paginate
from mce._parallel import parallel
from mce._reply import GraphQLError, ToolError

__all__ = [
    "Api",
    "BytesIO",
    "GraphQLError",
    "StringIO",
    "ToolError",
    "attach",
    "download",
    "load_result",
    "paginate",
    "parallel",
]
