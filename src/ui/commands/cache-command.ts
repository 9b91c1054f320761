import { getNoticeWidth, notifyUser, printJson } from "../../hooks/notifications.ts";
import { describeCache, getCacheData } from "../status/cache-text.ts";
import { type Invocation, parseOption } from "./command-types.ts";

export async function showCache(invocation: Invocation): Promise<void> {
	const { runtime, ctx } = invocation;
	const option = parseOption(invocation, ["all", "--json"]);
	const session = runtime.syncSession(ctx);
	if (option === "--json") await printJson(ctx, getCacheData(session));
	else notifyUser(ctx, describeCache(session, option === "all", getNoticeWidth(ctx)));
}
