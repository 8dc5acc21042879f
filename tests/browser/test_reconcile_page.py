"""An operator mends the books from their page, after a restore."""

from tests.backups import Backup
from tests.browser.site import LAPTOP, photograph, press, says
from tests.browser.test_shopping import log_in


def test_the_plan_comes_first_and_what_is_left_stays_in_sight(site, open_page, tmp_path):
    refunded = site.order()
    backup = Backup(site.app, tmp_path / "backup")
    site.refund(refunded, 500)
    lost = site.order()
    backup.restore("orders")
    log_in(page := open_page(site.url, LAPTOP), site, "/ops/books")

    page.get_by_role("link", name="Reconcile").click()
    says(page, "Nothing has been changed yet")
    photograph(page, "reconcile-plan")
    assert site.refunds(refunded) == []
    press(page, "Make these mends")

    says(page, "Orders mended: 1")
    says(page, "Left for a person to decide")
    says(page, lost)
    photograph(page, "reconcile-applied")
    assert site.refunds(refunded) == [(500, "succeeded")]
