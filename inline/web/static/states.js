// Each state's name and meaning. The last three are the page's own: it has no fresh status to show.
export const STATES = {
  sorting: ["Sorting", "Valves are live, and ready is high."],
  unready: ["Not ready", "Ready is low: product may pass unsorted."],
  standby: ["Standby", "Valves are off. Product is not being sorted."],
  cleaning: ["Cleaning", "Valves are off. Start checks lamp, window and belt first."],
  fault: ["Fault", "Ready is low. Product is not being sorted."],
  starting: ["Starting", "The line is getting ready."],
  stopping: ["Stopping", "The line is finishing the pieces in flight."],
  off: ["Not running", "Nothing is being sorted. The command “inline run” starts the line."],
  silent: ["No status", "The line is starting, or has stopped answering."],
  lost: ["No connection", "This screen cannot reach the line, which may still be sorting."],
};

export const stateOf = (now) => (now.state === "sorting" && !now.status.ready ? "unready" : now.state);
