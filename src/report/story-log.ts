import type { Story } from "../pass/stories.ts";
import { storyLine } from "./story.ts";

/** For a pipe: gives a line for each story that has moved on since the last call. */
export function createStoryLog(): (stories: Story[]) => string[] {
  let open: Story[] = [];
  const copiesOf = ({ source, namespaces }: Story): string[] => namespaces.map((each) => `${each}/${source}`);
  return (stories) => {
    const earlier = open;
    open = stories.filter(({ phase }) => phase !== "done");
    const [said, goingOn] = [new Set(earlier.map(storyLine)), new Set(open.flatMap(copiesOf))];
    const ended = earlier.filter((story) => !copiesOf(story).some((copy) => goingOn.has(copy)));
    return [
      ...open.map(storyLine).filter((line) => !said.has(line)),
      ...ended.map((story) => storyLine({ ...story, phase: "done" })),
    ];
  };
}
