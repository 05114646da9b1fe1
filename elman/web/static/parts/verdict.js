// The verdict is the line that says whether anything needs the admin. It says "fine" only when that is known.

import { now } from "../core/api.js";
import { count, roughly, sentence } from "../core/format.js";
import { areRisksInDoubt, isStale, live } from "../core/live.js";
import { isWarning, kindOf, toneOf } from "./risks.js";
import { inForce } from "./states.js";

const TROUBLES = {
  gone: ["elman does not answer", "Unless another node runs, nothing corrects retention or looks for risks."],
  kafka: ["Kafka does not answer", "elman keeps trying. Until it does, elman corrects nothing and sees no risk."],
  unready: ["This node is not ready", ""],
  refused: ["elman refuses this page", ""],
};

const joined = (...sentences) => sentences.flat().filter(Boolean).join(" ");
const summaries = (risks) => [...new Set(risks.map((risk) => kindOf(risk.risk).summary))];

function troubled({ trouble, plan }) {
  const [title, meaning] = TROUBLES[trouble.kind];
  const cause = trouble.kind === "gone" ? "" : sentence(trouble.message);
  const age = plan && `The topics are shown as they were ${roughly(now() - plan.sweptAtMs)} ago.`;
  return { tone: "bad", title, detail: joined(meaning, age), cause };
}

function hasNoLeader({ cluster, nodes }) {
  const group = nodes?.items.find((node) => node.id === cluster.nodeId)?.group;
  if (!group || cluster.dryRun || cluster.roles.includes("leader")) return false;
  return !nodes.items.some((node) => node.group === group && node.roles.includes("leader"));
}

function aboutRisks({ risks, risksError }) {
  if (!risks) return risksError ? "The risks could not be read, so records may be expiring unread, or a disk filling." : "Risks are not known yet.";
  if (areRisksInDoubt()) return `The last look for risks was ${roughly(now() - risks.measuredAtMs)} ago, so newer ones are unknown.`;
  const { warning, notice } = risks.summary;
  if (warning) return summaries(risks.items.filter(isWarning));
  if (notice) return [...summaries(risks.items), "That is only a notice, because warn_of does not list it."];
  return risks.warnings.length ? "elman finds no risk in what it can see." : "elman finds no risk in the managed topics or on the disks.";
}

function aboutTopics({ cluster, plan }) {
  const { held, failed, drift, skipped } = plan.summary;
  if (held || failed) {
    return [
      failed && `${count(failed, "topic")} could not be read or corrected.`,
      held && `${count(held, "cut is", "cuts are")} held, and meanwhile Kafka applies the present retention.`,
    ];
  }
  if (drift && cluster.dryRun) return "This node is in a dry run, so it makes no correction.";
  if (drift) return `${count(drift, "correction is", "corrections are")} due${cluster.roles.includes("leader") ? "" : " from the leader"}.`;
  if (!plan.total) return "Kafka shows elman no lane topic, and none that a rule names.";
  const rest = skipped ? `, and ${count(skipped, "is", "are")} exempt, compacted or never cleaned` : "";
  const adjusted = plan.items.filter((item) => inForce(item) && item.state !== "skipped").length;
  return [
    `${count(plan.total - skipped - adjusted, "topic has its", "topics have their")} retention within bounds${rest}.`,
    adjusted && `${count(adjusted, "other is", "others are")} adjusted for a consumer or a disk.`,
  ];
}

/** Returns the tone and the title of the first state that applies. Only the last one is green. */
function headline({ cluster, plan, risks }, warnings) {
  const { held, failed, drift } = plan.summary;
  const { warning = 0, notice = 0 } = risks?.summary ?? {};
  if (hasNoLeader(live)) return ["bad", "No node leads"];
  if (warning || held || failed) {
    const who = [warning && count(warning, "risk"), held + failed && count(held + failed, "topic")].filter(Boolean).join(" and ");
    const isUrgent = failed || risks?.items.some((risk) => toneOf(risk) === "bad");
    return [isUrgent ? "bad" : "warn", `${who} ${warning + held + failed === 1 ? "needs" : "need"} you`];
  }
  if (areRisksInDoubt()) return ["warn", "Risks are unknown"];
  if (drift && cluster.dryRun) return ["warn", `${count(drift, "correction is", "corrections are")} due`];
  if (drift) return ["busy", `Correcting ${count(drift, "topic")}`];
  if (!plan.total) return ["idle", "No topic is managed"];
  if (risks?.warnings.length) return ["warn", "elman cannot see everything"];
  if (warnings.length) return ["warn", `${count(warnings.length, "warning")} to read`];
  if (!risks) return ["idle", "Looking for risks…"];
  if (notice) return ["info", `${count(notice, "notice")}, no warning`];
  const adjusted = plan.items.filter(inForce).length;
  if (adjusted) return ["info", `${count(adjusted, "topic is", "topics are")} adjusted`];
  return ["good", "Nothing needs you"];
}

/** Returns `{tone, title, detail, cause, warnings}`. */
export function verdict() {
  const { trouble, plan, nodes, risks, risksError } = live;
  if (trouble) return troubled(live);
  if (!plan) return { tone: "idle", title: "Loading…", detail: "Asking the daemon for its last sweep." };
  if (isStale()) {
    const detail = `The last sweep that this page knows of was ${roughly(now() - plan.sweptAtMs)} ago.`;
    return { tone: "warn", title: "This view is out of date", detail };
  }
  const warnings = [...new Set([...plan.warnings, ...(risks?.warnings ?? []), ...(nodes?.warnings ?? ["The list of nodes could not be read."])])];
  const [tone, title] = headline(live, warnings);
  const risksComeFirst = risks?.summary.warning || areRisksInDoubt();
  const topics = hasNoLeader(live) ? "No retention is shortened until the group elects a leader." : aboutTopics(live);
  const detail = risksComeFirst ? joined(aboutRisks(live), topics) : joined(topics, aboutRisks(live));
  return { tone, title, detail, cause: risksError && sentence(risksError), warnings };
}
