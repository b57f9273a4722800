import { inject } from "vitest";
import { shareConnectionsTo } from "../connection-pool.ts";

shareConnectionsTo(inject("cluster").server);
