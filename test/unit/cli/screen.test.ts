import { afterEach, expect, test, vi } from "vitest";
import { Screen } from "../../../src/cli/screen.ts";

afterEach(() => void vi.useRealTimers());

function open(rows: number) {
  vi.useFakeTimers();
  const written: string[] = [];
  const screen = new Screen({ write: (text) => written.push(String(text)), columns: 40, rows });
  return { screen, take: () => written.splice(0).join("") };
}

test("a report that is taller than the terminal keeps its top, and counts the rest", () => {
  const { screen, take } = open(4);
  screen.show(() => "a\nb\nc\nd\ne\n");
  expect(take()).toBe("a\nb\n(3 more lines)\n");
});

test("it is drawn again each second, and no more once it is closed", () => {
  const { screen, take } = open(24);
  let left = 9;
  screen.show(() => `${left--}s left`);
  vi.advanceTimersByTime(1000);
  expect(take()).toMatch(/^9s left\n.+8s left/);
  screen.close();
  take();
  vi.advanceTimersByTime(5000);
  expect(take()).toBe("");
});
