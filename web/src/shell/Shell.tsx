import { Burger, Drawer } from "@mantine/core";
import { useDisclosure, useDocumentVisibility } from "@mantine/hooks";
import { Link, Outlet, useLocation } from "@tanstack/react-router";
import { useEffect, useRef } from "react";
import { followChanges } from "~/api/changes";
import { Account } from "./Account";
import { ConnectionBanner, ConnectionStatus } from "./Connection";
import { Logo } from "./Logo";
import { Navigation } from "./Navigation";
import { Search } from "./Search";
import classes from "./Shell.module.css";

/** What stands around every page of a signed-in person. */
export function Shell() {
  useChangesWhileVisible();
  const main = useFocusOnNewPage();
  const [menuOpened, menu] = useDisclosure();
  return (
    <div className={classes.shell}>
      <header className={classes.side}>
        <a className={classes.skip} href="#content">
          Skip to content
        </a>
        <div className={classes.brand}>
          <Burger
            className={classes.burger}
            size="sm"
            aria-label="Menu"
            aria-expanded={menuOpened}
            onClick={menu.open}
          />
          <Link to="/">
            <Logo />
          </Link>
          <ConnectionStatus />
        </div>
        <Search />
        <div className={classes.menu}>
          <Navigation />
          <Account />
        </div>
      </header>
      <Drawer
        opened={menuOpened}
        onClose={menu.close}
        title={<Logo />}
        size={280}
        classNames={{ body: classes.drawer }}
      >
        <Navigation onChoice={menu.close} />
        <Account />
      </Drawer>
      <main id="content" ref={main} tabIndex={-1} className={classes.main}>
        <ConnectionBanner />
        <div className={classes.content}>
          <Outlet />
        </div>
      </main>
    </div>
  );
}

// Over HTTP/1.1 a browser has six connections to a host. If hidden tabs kept their streams, a sixth tab would hang.
function useChangesWhileVisible() {
  const visible = useDocumentVisibility() === "visible";
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    void followChanges(stop.signal);
    return () => stop.abort();
  }, [visible]);
}

// As after a real page load, the keyboard and the screen reader go on from the new page, not from the link that led there.
function useFocusOnNewPage() {
  const main = useRef<HTMLElement>(null);
  const path = useLocation({ select: (location) => location.pathname });
  const shown = useRef(path);
  useEffect(() => {
    if (shown.current !== path) main.current?.focus({ preventScroll: true });
    shown.current = path;
  }, [path]);
  return main;
}
