import { connect } from "./bare.ts";

// The two ways to find a source that has changed: a list of all metadata or, given a version, a watch up to the change.

const [path, since] = process.argv.slice(2);
const api = connect();
if (since) await api.watch(path!, "", since).next();
else await api.metadataOf(path!);
api.close();
