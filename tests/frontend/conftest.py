from tests.support.browser import chromium, page, site  # noqa: F401
