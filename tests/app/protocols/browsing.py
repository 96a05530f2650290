"""What the tests of both pages do to a browser."""

TURNED_BY_XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def drop(page, *paths, items=()):
    """As from a file manager, so that the page has to read a folder for itself."""
    browser = page.context.new_cdp_session(page)
    data = {"items": list(items), "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": data})


def under_a_path(page, server):
    """The service's address behind a proxy that serves it under /photos/, and nowhere else."""

    def proxy(route):
        base, found, path = route.request.url.partition("/photos/")
        route.continue_(url=f"{base}/{path}") if found else route.abort()

    page.route(lambda url: url.startswith("http"), proxy)
    return f"{server.base_url}/photos/"
