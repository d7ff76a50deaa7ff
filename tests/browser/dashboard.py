"""The dashboard as a user meets it."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.harness.installation import REPOSITORY

ALPINE = REPOSITORY / "build/browser/node_modules/alpinejs/dist/module.esm.js"
PLUGIN_FILES = "/plugins/memory_hardening/"
# Without a graphics card, the host's blur and animations cost more than everything that is tested.
STILL = "*, ::before, ::after { backdrop-filter: none !important; animation: none !important; }"
# The host loads its sidebar menu and plugins' entries side by side, and drops the entries if they come first.
MENU_FIRST = """{
    const fetched = fetch;
    window.fetch = async (url, ...rest) => {
        const early = () => !document.getElementById("sidebar-quick-actions-dropdown-slot-start");
        while (`${url}`.endsWith("/quick-actions.html") && early()) await new Promise(requestAnimationFrame);
        return fetched(url, ...rest);
    };
}"""
PATIENCE_MS = 45_000
expect.set_options(timeout=PATIENCE_MS)


class Dashboard:
    def __init__(self, browser, host, width=1280, height=900, **options):
        self.host, self.errors = host, []
        context = browser.new_context(
            viewport={"width": width, "height": height}, service_workers="block", **options
        )
        context.set_default_timeout(PATIENCE_MS)
        own = re.escape(host.url)
        context.route(re.compile(rf"^(?!(blob:)?{own}/)"), lambda route: route.abort())
        if not host.real:
            context.route(re.compile(rf"^{own}/(?!api/)"), self._serve_standin_file)
        context.add_init_script(MENU_FIRST)
        self.page = context.new_page()
        self.page.on("pageerror", self._note_error)
        self.page.goto(host.url)
        self.page.add_style_tag(content=STILL)
        self.root = self.page.locator(".mh")
        self.verdict = self.root.locator(".mh-verdict h2")
        self.problems = self.root.get_by_role("list", name="Open problems").get_by_role("listitem")
        self.dialog = self.root.get_by_role("dialog")
        self.toasts = self.page.locator(".toast-message")

    def open(self):
        """Through the sidebar's entry, which the host keeps in a closed menu."""
        self.page.locator("#memory-hardening-entry").dispatch_event("click")
        expect(self.card("master")).to_be_visible()
        return self

    def show_advanced(self):
        self.root.locator(".mh-more:visible").dispatch_event("click")

    def choose_project(self, name):
        self.page.locator(".plugin-settings-toolbar select").first.select_option(name)
        expect(self.root.locator(".mh-scope")).to_be_visible()

    def close(self, button="Cancel"):
        self.footer(button).click()
        expect(self.root).to_have_count(0)

    def footer(self, button):
        return self.page.locator(".modal-footer").get_by_role("button", name=button, exact=True)

    def card(self, feature):
        return self.root.locator(f"#mh-card-{feature}")

    def field(self, key):
        return self.root.locator(f"#mh-{key}")

    def expand(self, feature):
        self.card(feature).get_by_role("button", name="Advanced").click()

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()

    def press(self, name, within=None):
        (within or self.root).get_by_role("button", name=name, exact=True).first.click()

    def confirm(self, name):
        self.press(name, self.dialog)

    def expect_toast(self, text):
        expect(self.toasts.filter(has_text=text).first).to_be_attached()

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path().read_text()

    def _note_error(self, error):
        """The real host's own page has errors of its own when its other plugins are off."""
        if PLUGIN_FILES in (error.stack or "") or not self.host.real:
            self.errors.append(error.stack or error.message)

    def _serve_standin_file(self, route):
        path = urlsplit(route.request.url).path
        if path.startswith(PLUGIN_FILES):
            file = self.host.plugin_dir / path.removeprefix(PLUGIN_FILES)
        else:
            file = (
                ALPINE
                if path == "/vendor/alpine.js"
                else self.host.root / "webui" / (path[1:] or "index.html")
            )
        route.fulfill(path=file) if file.is_file() else route.fulfill(status=404)
