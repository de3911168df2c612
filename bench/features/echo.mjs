// The work of a thread.
export default (value) => value;
