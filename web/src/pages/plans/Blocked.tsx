import { sentence } from "~/text/words";
import { Notice } from "~/ui/Notice";
import classes from "./Blocked.module.css";
import { type Move, MoveButton } from "./MoveButton";

/** Why a plan is blocked, and every way out, in one place. */
export function Blocked({ plan, reason, moves }: { plan: string; reason: string; moves: readonly Move[] }) {
  return (
    <section aria-label="Blocked" className={classes.blocked}>
      <Notice tone="bad" title="Blocked">
        <p className={classes.reason}>{sentence(reason)}</p>
      </Notice>
      <ul aria-label="Ways out">
        <li>
          <strong>Repair the cause</strong>
          <p>Holdfast keeps trying, and goes on by itself as soon as that is safe.</p>
        </li>
        {moves
          .filter(({ refusal }) => !refusal)
          .map((move) => (
            <li key={move.kind + move.site}>
              <div>
                <MoveButton plan={plan} move={move} />
              </div>
              <p>{sentence(move.effect)}</p>
            </li>
          ))}
      </ul>
    </section>
  );
}
