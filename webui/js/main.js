// Each module registers its Alpine store.
import "./actions.js";
import "./format.js";
import "./outbox.js";
import "./transfer.js";
