import { z } from 'zod';

/** Reads a command's JSON. The error names the command, and quotes none of its output. */
export function parseReply<Shape>(program: string, json: string, schema: z.ZodType<Shape>): Shape {
  try {
    return schema.parse(JSON.parse(json));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const problem = issue ? `${issue.path.join('.')}: ${issue.message}` : 'it is cut off, or not JSON';
    throw new Error(`${program} gave an unexpected answer: ${problem}`);
  }
}
