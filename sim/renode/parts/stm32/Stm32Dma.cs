// The DMA controller of an STM32F4 or H7. Renode's has no circular mode, second buffer or half-way interrupt.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public interface IDmaRouter
    {
        // The enabled stream that answers this request, if there is one.
        DmaStream StreamFor(string request);
    }

    // A peripheral that moves data when it has any. Renode's own are served all at once.
    public interface IDmaClient
    {
        void ServeDma();
    }

    public class Stm32Dma : Part, INumberedGPIOOutput, IDmaRouter
    {
        // `beyondReach` is the start of the core's own RAM: the CCM of an F4, or the DTCM of an H7.
        public Stm32Dma(IMachine machine, uint beyondReach) : base(machine)
        {
            Streams = Enumerable.Range(0, 8).Select(_ => new DmaStream(machine, this, beyondReach)).ToArray();
            Connections = Enumerable.Range(0, 8).ToDictionary(index => index, index => (IGPIO)Streams[index].Interrupt);
        }

        public DmaStream[] Streams { get; }

        public IReadOnlyDictionary<int, IGPIO> Connections { get; }

        public override void Reset() => Array.ForEach(Streams, stream => stream.Reset());

        // On an F4, a request is wired to some streams, each by one channel: "STREAM.CHANNEL STREAM.CHANNEL".
        public DmaStream StreamFor(string request)
        {
            for(var at = 0; at < request.Length; at += 4)
            {
                if(Streams[request[at] - '0'] is { IsEnabled: true } stream && stream.Channel == request[at + 2] - '0')
                {
                    return stream;
                }
            }
            return null;
        }

        public override uint ReadDoubleWord(long offset) => offset switch
        {
            0 or 4 => Enumerable.Range(0, 4).Aggregate(0u, (all, index) => all | Streams[offset + index].Flags << Shifts[index]),
            >= FirstStream and < StreamsEnd => Streams[(offset - FirstStream) / Stride].Read((offset - FirstStream) % Stride),
            _ => 0
        };

        public override void WriteDoubleWord(long offset, uint value)
        {
            for(var index = 0; index < 4 && offset is 8 or 12; index++)
            {
                Streams[offset - 8 + index].Clear(value >> Shifts[index] & 0x3F);
            }
            if(offset >= FirstStream && offset < StreamsEnd)
            {
                Streams[(offset - FirstStream) / Stride].Write((offset - FirstStream) % Stride, value);
            }
        }

        private static readonly int[] Shifts = { 0, 6, 16, 22 };
        private const long FirstStream = 0x10, Stride = 0x18, StreamsEnd = FirstStream + 8 * Stride;
    }

    // The H7's DMAMUX1, to which a request is a number.
    public class Stm32DmaMux : Part, IDmaRouter
    {
        public Stm32DmaMux(IMachine machine, Stm32Dma first, Stm32Dma second) : base(machine) => streams = first.Streams.Concat(second.Streams).ToArray();

        public DmaStream StreamFor(string request)
        {
            var number = int.Parse(request);
            for(var index = 0; index < streams.Length; index++)
            {
                if(streams[index].IsEnabled && Field(4 * index, 0, 7) == number)
                {
                    return streams[index];
                }
            }
            return null;
        }

        private readonly DmaStream[] streams;
    }
}
