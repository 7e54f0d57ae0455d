"""What a script may import from MCE."""

from io import BytesIO, StringIO

from mce._api import Api, load_result
from mce._paginate import paginate
from mce._parallel import parallel

__all__ = ["Api", "BytesIO", "StringIO", "load_result", "paginate", "parallel"]
