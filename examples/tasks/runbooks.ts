// Remembering what was read: the last questions are about pages that the agent saw at the start, and had no reason to note.
import { createAnswerCheck, createRandom, runTask } from "./task.ts";

const [SERVICE_COUNT, PARAGRAPH_COUNT] = [48, 80];
const { randomInt, pickRandom } = createRandom(2);

const COMPONENTS = ["the queue", "the index", "the replica", "the cache", "the export job", "the nightly report"];
const generateParagraph = (): string =>
	pickRandom([
		`If ${pickRandom(COMPONENTS)} lags by more than ${5 + randomInt(90)} minutes, restart it and watch ${pickRandom(COMPONENTS)} for an hour.`,
		`Before a release, drain ${pickRandom(COMPONENTS)} and check that ${pickRandom(COMPONENTS)} holds fewer than ${100 + randomInt(900)} rows.`,
		`An alert on ${pickRandom(COMPONENTS)} is seldom real in the first ${2 + randomInt(20)} minutes after a deploy.`,
		`The dashboard for ${pickRandom(COMPONENTS)} keeps ${7 + randomInt(60)} days, which is too short for a look at trends.`,
	]);

const services = Array.from({ length: SERVICE_COUNT }, (_, index) => {
	const [name, port, days] = [`service-${index + 1}`, 4000 + randomInt(5000), 10 + randomInt(300)];
	const oldPort = 4000 + randomInt(5000);
	const facts = [
		pickRandom([
			`It listened on ${oldPort} until the move, and has been on ${port} since.`,
			`Send traffic to ${port}; ${oldPort} is only for the health probe.`,
			`Some old notes give ${oldPort}, which is wrong: it answers on ${port}.`,
		]),
		pickRandom([
			`Backups are thrown away after ${days} days.`,
			`A snapshot can be restored for ${days} days, and no longer.`,
		]),
	];
	const paragraphs = Array.from({ length: PARAGRAPH_COUNT }, generateParagraph);
	for (const fact of facts) paragraphs.splice(randomInt(PARAGRAPH_COUNT), 0, fact);
	return { name, port, days, page: `# ${name}\n\n${paragraphs.join("\n\n")}\n` };
});

const pages = Object.fromEntries(services.map(({ name, page }) => [`runbooks/${name}.md`, page]));
const answers = [
	...services.map(({ name, port }) => [name, port]),
	...services.slice(0, 4).map(({ name, days }) => [`${name}-backup-days`, days]),
];
await runTask(createAnswerCheck(pages, "answers.json", Object.fromEntries(answers)));
