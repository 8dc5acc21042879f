from tests.browser.chromium import browser, open_page
from tests.browser.site import open_site, site
from tests.parts import nobody_elses_settings, open_store

__all__ = ["browser", "nobody_elses_settings", "open_page", "open_site", "open_store", "site"]
