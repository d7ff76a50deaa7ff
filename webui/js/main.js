// Each module registers its Alpine store.
import "./actions.js";
import "./backups.js";
import "./browser.js";
import "./cards.js";
import "./dropped.js";
import "./explain.js";
import "./format.js";
import "./outbox.js";
import "./transfer.js";
