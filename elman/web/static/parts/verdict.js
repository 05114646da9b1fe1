// The verdict is the line that says whether anything needs the admin. It says "fine" only when that is known.

import { now } from "../core/api.js";
import { count, roughly, sentence } from "../core/format.js";
import { isStale, live } from "../core/live.js";

const TROUBLES = {
  gone: ["elman does not answer", "Unless another node runs, nothing corrects retention."],
  kafka: ["Kafka does not answer", "elman keeps trying, and corrects nothing until it does."],
  unready: ["This node is not ready", ""],
  refused: ["elman refuses this page", ""],
};

function troubled({ trouble, plan }) {
  const [title, meaning] = TROUBLES[trouble.kind];
  const cause = trouble.kind === "gone" ? "" : sentence(trouble.message);
  const age = plan ? `The topics are shown as they were ${roughly(now() - plan.sweptAtMs)} ago.` : "";
  return { tone: "bad", title, detail: `${meaning} ${age}`.trim(), cause };
}

function hasNoLeader({ cluster, nodes }) {
  const group = nodes?.items.find((node) => node.id === cluster.nodeId)?.group;
  if (!group || cluster.dryRun || cluster.roles.includes("leader")) return false;
  return !nodes.items.some((node) => node.group === group && node.roles.includes("leader"));
}

function ofTopics({ cluster, plan }, warnings) {
  const { held, failed, drift, skipped } = plan.summary;
  if (held || failed) {
    const detail = [
      failed && `${count(failed, "topic")} could not be read or corrected.`,
      held && `${count(held, "cut is", "cuts are")} held, so nothing is lost by waiting, but the disks keep more than the policy allows.`,
    ];
    return { tone: failed ? "bad" : "warn", title: `${count(held + failed, "topic needs", "topics need")} you`, detail: detail.filter(Boolean).join(" ") };
  }
  if (drift && cluster.dryRun) {
    return { tone: "warn", title: `${count(drift, "correction is", "corrections are")} due`, detail: "This node is in a dry run, so it makes none." };
  }
  if (drift) return { tone: "busy", title: `Correcting ${count(drift, "topic")}`, detail: "Nothing needs you so far." };
  if (!plan.total) {
    return { tone: "idle", title: "No topic is managed", detail: "Kafka shows elman no lane topic, and none that a rule names." };
  }
  const rest = skipped ? `, and ${count(skipped, "is", "are")} exempt or compacted` : "";
  const detail = `${count(plan.total - skipped, "topic is", "topics are")} within bounds${rest}.`;
  if (warnings.length) return { tone: "warn", title: `${count(warnings.length, "warning")} to read`, detail };
  return { tone: "good", title: "Nothing needs you", detail };
}

/** Returns `{tone, title, detail, cause, warnings}`. */
export function verdict() {
  if (live.trouble) return troubled(live);
  if (!live.plan) return { tone: "idle", title: "Loading…", detail: "Asking the daemon for its last sweep." };
  if (isStale()) {
    const detail = `The last sweep that this page knows of was ${roughly(now() - live.plan.sweptAtMs)} ago.`;
    return { tone: "warn", title: "This view is out of date", detail };
  }
  const warnings = [...live.plan.warnings, ...(live.nodes?.warnings ?? ["The list of nodes could not be read."])];
  if (hasNoLeader(live)) {
    return { tone: "bad", title: "No node leads", detail: "No retention is shortened until the group elects a leader.", warnings };
  }
  return { ...ofTopics(live, warnings), warnings };
}
