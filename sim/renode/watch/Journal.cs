// What the host is told, one line for each event. host/nnrig/sim/events.py reads them.
using System;
using System.Globalization;
using System.IO;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public static class Journal
    {
        public static void Open(IMachine machine, string path)
        {
            Journal.machine = machine;
            writer = new StreamWriter(new FileStream(path, FileMode.Open, FileAccess.Write, FileShare.ReadWrite));
        }

        // As of the last time that the CPU reported its progress.
        public static double Seconds => machine.ClockSource.CurrentValue.Ticks / 1e9;

        // When the firmware was last seen to do something: print, set a pin, take a sample or call a kernel.
        public static double LastActivity { get; private set; }

        // Handlers go on taking samples and blinking while the program hangs, so that does not count.
        public static void NoteActivity(bool evenInHandler = false) => LastActivity = evenInHandler || !IsInHandler() ? Seconds : LastActivity;

        public static Func<bool> IsInHandler;

        // No field holds a space, except for the last.
        public static void Write(string kind, params object[] fields)
        {
            lock(writer)
            {
                writer.WriteLine(string.Join(" ", new object[] { kind, Seconds }.Concat(fields).Select(Text)));
            }
        }

        public static void Flush()
        {
            lock(writer)
            {
                writer.Flush();
            }
        }

        public static string NameOf(IPeripheral part) => machine.GetLocalName(part);

        // Of something that the chip would not do as the firmware expects.
        public static void Complain(IPeripheral part, string text) => Write("complaint", NameOf(part), text);

        private static string Text(object field) => field switch
        {
            byte[] bytes => Convert.ToBase64String(bytes),
            bool flag => flag ? "1" : "0",
            _ => Convert.ToString(field, CultureInfo.InvariantCulture)
        };

        private static IMachine machine;
        private static StreamWriter writer;
    }
}
