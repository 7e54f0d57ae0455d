"""The names that APIs use for paging: as fold() gives them, in order of trust."""


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def fold(name: str) -> str:
    """One spelling for nextPageToken, next_page_token and page[next]."""
    return "".join(filter(str.isalnum, name)).lower()


# In a reply.  What the first two hold may be a URL, a cursor or a number.
VAGUE_NEXT = ("nextpage", "next")
NEXT_URLS = words("""nextpageurl nextpageuri nexturl nexturi nextlink odatanextlink
    nextpagelink nexthref nextrecordsurl""")
NEXT_TOKENS = words("""nextcursor nextpagetoken nexttoken nextpagecursor continue
    continuationtoken nextcontinuationtoken continuation nextmarker nextpagekey nextkey
    lastevaluatedkey paginationtoken aftercursor endcursor nextoffset nextpage next""")
LOOSE_TOKENS = words("cursor pagetoken marker after offset scrollid bookmark")
MORE_FLAGS = words("""hasmore hasnextpage hasnext hasmorepages hasmoreresults more
    moreresults morerecords moreavailable moreitemsincollection istruncated""")
LAST_FLAGS = words("islast islastpage last lastpage endofstream")
TOTALS = words("""totalcount total totalresults totalitems totalelements totalentries
    totalrecords totalrecordcount totalrows totalsize totalhits odatacount nbhits
    numfound itemcount""")
PAGE_TOTALS = words("totalpages pagecount pages lastpage numpages nbpages")

# Objects in which APIs keep these facts.
HOLDERS = frozenset(
    words("""meta metadata responsemetadata pagination paging pageinfo links pages
    page cursor cursors next nextpage resultinfo info additionaldata""")
)

# Of parameters.
CURSORS = words("""cursor pagetoken nextpagetoken nexttoken continue continuationtoken
    paginationtoken paginationkey startcursor pagecursor nextcursor exclusivestartkey
    marker scrollid bookmark""")
PAGES = words("page pagenumber pageno pagenum pageindex currentpage")
OFFSETS = words("offset pageoffset skip startat startindex")
VAGUE_OFFSETS = words("start from first")
AFTER_IDS = words("startingafter after afterid pageafter sinceid startafter marker")
BEFORE_IDS = words("endingbefore before beforeid maxid")
PAGE_SIZES = words("limit perpage pagesize pagelimit maxresults")
SIZES = PAGE_SIZES + words("size count max top take rows")

POSITIONS = CURSORS + PAGES + OFFSETS + VAGUE_OFFSETS + AFTER_IDS + BEFORE_IDS
