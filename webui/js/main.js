// Each module registers its Alpine store.
import "./actions.js";
import "./explain.js";
import "./format.js";
import "./outbox.js";
import "./pins.js";
import "./transfer.js";
