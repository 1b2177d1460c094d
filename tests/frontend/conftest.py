from tests.support.browser import chromium, page, plain_page, site  # noqa: F401
