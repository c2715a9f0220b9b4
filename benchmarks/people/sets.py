"""Reading a records file on the grid named on the command line, for the benchmarks of people."""

import argparse

from citycast import people


def records_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("records")
    parser.add_argument("--cell-m", type=float, default=1000)
    parser.add_argument("--slot-minutes", type=int, default=60)
    return parser


def read_timelines(arguments):
    return people.timelines(arguments.records, cell_m=arguments.cell_m, slot_minutes=arguments.slot_minutes)
